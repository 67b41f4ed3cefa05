"""An OIDC provider on loopback: discovery, the authorization code flow and RS256 ID tokens."""

import json
import secrets
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlencode, urlsplit

from joserfc import jwt
from joserfc.jwk import RSAKey

TOKEN_LIFETIME_S = 3600


class OidcProvider(ThreadingHTTPServer):
    """Authorizes every request, without a form, as the account with `claims`."""

    daemon_threads = True

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://localhost:{self.server_port}"
        self.key = RSAKey.generate_key(auto_kid=True)
        self.claims, self.requests_by_code = {}, {}

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *error):
        self.shutdown()
        self.server_close()

    def create_id_token(self, code):
        request, now_s = self.requests_by_code.pop(code), int(time.time())
        claims = {"iss": self.url, "sub": "1", "aud": request["client_id"], "iat": now_s}
        claims |= {"nonce": request["nonce"], "exp": now_s + TOKEN_LIFETIME_S} | self.claims
        return jwt.encode({"alg": "RS256", "kid": self.key.kid}, claims, self.key)


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *args):
        pass

    def do_GET(self):
        url, issuer = urlsplit(self.path), self.server.url
        if url.path == "/authorize":
            request, code = dict(parse_qsl(url.query)), secrets.token_urlsafe()
            self.server.requests_by_code[code] = request
            query = urlencode({"code": code, "state": request["state"]})
            self.send_response(302)
            self.send_header("Location", f"{request['redirect_uri']}?{query}")
            self.end_headers()
        elif url.path == "/jwks":
            self._send_json({"keys": [self.server.key.as_dict(private=False)]})
        else:
            self._send_json(
                {
                    "issuer": issuer,
                    "authorization_endpoint": f"{issuer}/authorize",
                    "token_endpoint": f"{issuer}/token",
                    "jwks_uri": f"{issuer}/jwks",
                }
            )

    def do_POST(self):
        form = dict(parse_qsl(self.rfile.read(int(self.headers["Content-Length"])).decode()))
        id_token = self.server.create_id_token(form["code"])
        self._send_json({"access_token": "unused", "token_type": "Bearer", "id_token": id_token})

    def _send_json(self, document):
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(document).encode())

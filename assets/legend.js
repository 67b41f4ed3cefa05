// The guidance legend: a toggle for each line, by group. Hovering highlights the line on every chart.

const DASH_ARRAYS = { solid: "", dash: "5 3", dot: "1.5 2.5", dashdot: "6 2 1.5 2", longdash: "10 3" };
const STALE_RESPONSE_MS = 2000;

const createElement = (tag, properties) => Object.assign(document.createElement(tag), properties);
const isPressed = (button) => button.ariaPressed === "true";

function setHighlight(name) {
  window.eyewallHighlighted = name;
  dispatchEvent(new CustomEvent("eyewall-highlight", { detail: name }));
}

function createToggle({ name, colour, dash, note, on }) {
  const button = createElement("button", { ariaPressed: String(on), title: note, value: name });
  button.innerHTML = `<svg width="22" height="6"><path d="M0 3H22" stroke-width="2.5"/></svg>`;
  Object.assign(button.firstChild.style, { stroke: colour, strokeDasharray: DASH_ARRAYS[dash] });
  button.append(name);
  button.onmouseenter = button.onfocus = () => setHighlight(isPressed(button) ? name : null);
  button.onmouseleave = button.onblur = () => setHighlight(null);
  return button;
}

export default function ({ data, parentElement, setTriggerValue }) {
  const legend = parentElement.querySelector(".line-key");
  const getToggles = (parent) => [...parent.querySelectorAll("button[aria-pressed]")];
  const setPressed = (buttons, on) => {
    buttons.forEach((button) => (button.ariaPressed = String(on)));
    legend.sentNames = getToggles(legend)
      .filter(isPressed)
      .map((button) => button.value);
    legend.sentAt = Date.now();
    setTriggerValue("shown", { names: legend.sentNames });
  };
  // The response to one click must not undo a later click whose response is still pending.
  const visibleNames = data.groups.flatMap((group) => group.lines.filter((line) => line.on).map((line) => line.name));
  const isStale =
    legend.sentNames &&
    Date.now() - legend.sentAt < STALE_RESPONSE_MS &&
    String(legend.sentNames) !== String(visibleNames);
  const signature = JSON.stringify(data.groups, (name, value) => (name === "on" ? undefined : value));
  if (signature !== legend.signature) {
    legend.signature = signature;
    legend.replaceChildren(
      ...data.groups.map(({ title, lines }) => {
        const group = createElement("div", { role: "group", ariaLabel: title });
        group.append(
          createElement("button", { textContent: title, title: "All on, or all off" }),
          ...lines.map(createToggle),
        );
        return group;
      }),
    );
  } else if (!isStale) {
    getToggles(legend).forEach((button) => (button.ariaPressed = String(visibleNames.includes(button.value))));
  }
  legend.onclick = ({ target }) => {
    const button = target.closest("button");
    if (!button) return;
    const buttons = button.ariaPressed ? [button] : getToggles(button.parentElement);
    setPressed(buttons, !buttons.every(isPressed));
  };
  const onHighlight = ({ detail }) =>
    getToggles(legend).forEach((toggle) => toggle.classList.toggle("picked", toggle.value === detail));
  removeEventListener("eyewall-highlight", legend.onHighlight);
  addEventListener("eyewall-highlight", (legend.onHighlight = onHighlight));
  return () => removeEventListener("eyewall-highlight", onHighlight);
}

"""The `eyewall` command. Heavy libraries are imported only by the commands that use them."""

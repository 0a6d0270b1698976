"""Programs that a checker's own interpreter runs in the sandbox. khtui never imports them."""

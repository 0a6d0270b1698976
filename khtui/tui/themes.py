"""The colours. SSH does not pass COLORTERM on, so each is one of xterm's 256 and shows as it is."""

from textual.theme import Theme

DARK = Theme(
    "khtui-dark",
    primary="#5fafff",
    accent="#ffaf5f",
    warning="#ffaf5f",
    error="#ff5f5f",
    success="#87d787",
    foreground="#dadada",
    background="#121212",
    surface="#262626",
    panel="#303030",
    variables={
        "text-primary": "#5fafff",
        "text-warning": "#ffaf5f",
        "text-error": "#ff8787",
        "text-success": "#87d787",
        "text-muted": "#9e9e9e",
        "primary-muted": "#444444",
        "warning-muted": "#303030",
        "scrollbar": "#585858",
        "scrollbar-background": "#121212",
    },
)
LIGHT = Theme(
    "khtui-light",
    primary="#005faf",
    accent="#af5f00",
    warning="#af5f00",
    error="#af0000",
    success="#005f00",
    foreground="#1c1c1c",
    background="#ffffff",
    surface="#eeeeee",
    panel="#dadada",
    dark=False,
    variables={
        "text-primary": "#005faf",
        "text-warning": "#875f00",
        "text-error": "#af0000",
        "text-success": "#005f00",
        "text-muted": "#585858",
        "primary-muted": "#d7d7ff",
        "warning-muted": "#ffffd7",
        "footer-key-foreground": "#005faf",
        "scrollbar": "#b2b2b2",
        "scrollbar-background": "#ffffff",
    },
)
THEMES = {"dark": DARK.name, "light": LIGHT.name, "terminal": "ansi-dark"}

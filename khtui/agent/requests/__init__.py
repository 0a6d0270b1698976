"""What is sent to a model: the prompt, the history and its context, screened and made to fit."""

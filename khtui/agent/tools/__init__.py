"""The agent's tools, which of them it is offered, and the policy that decides each call."""

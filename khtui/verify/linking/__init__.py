"""What the linker and modpost would say, without building a whole kernel."""

"""The lab: a guest kernel with sanitizers and fake devices, where trials and sweeps run."""

"""The `.bin` file: what stands where in it, and when training writes one."""

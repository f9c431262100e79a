# Test programs.

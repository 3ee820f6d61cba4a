"""Images and masks: their column type and input section, their files, and first configs."""

"""The tabs under Settings, a file each."""

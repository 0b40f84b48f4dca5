"""The same rig on ptys, and the scan generator."""

"""The daemon that runs beside the rig, and the operator's side of talking to it."""

"""The systemd units. `nde-inspect service install` writes them out."""

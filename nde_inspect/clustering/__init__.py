"""VMOGA and its relatives: arrays in, clusters out."""

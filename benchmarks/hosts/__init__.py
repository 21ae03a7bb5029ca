"""Several hosts on one machine, and the faults that befall a host. It needs Linux and root."""

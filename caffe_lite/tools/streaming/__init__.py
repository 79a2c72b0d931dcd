"""Any number of images or frames through a net, with reading and writing on threads beside it."""

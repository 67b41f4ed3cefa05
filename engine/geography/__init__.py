"""The land mask, the gazetteer, monitored sites and regional intensity scales."""

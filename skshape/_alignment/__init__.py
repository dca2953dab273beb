"""What is behind `PeakFeatures`: bringing many records of one kind into line.

Lengths here are in sigmas, on each axis.

landmark    a plain top in a record, found by one filter and no fit
reference   the landmarks that the records have in common, where they typically lie
columns     the peaks that are measured
warp        how far one record's peaks lie from their places in the reference
"""

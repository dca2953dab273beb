"""Several channels of one record, which are searched as the frames of a stack.

So each has its own background, noise and unit. An event is a peak of any one channel,
or one that only all of them together show. It is then measured in each, at one position
and width. Half of the false alarms are spent on either kind.
"""

"""Running environments and in-process models as actors on a Ray cluster.

The loop, the log, the ledger and the keys stay in the process that the user started. So nodes
share no disk, caps need no agreement between machines, and a lost node loses no record.
"""

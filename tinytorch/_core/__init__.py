"""The machinery under every op.

Read in this order: `data` (what a tensor holds), `dispatch` (running an op), `graph` and `recording` (its
node), `engine` (backward), then `views` and `mutation` (tensors that share or change memory).
`observers` and `hooks` let others watch. `shortcuts` is only for speed, and can be skipped.
"""

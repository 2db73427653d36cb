"""The readers of conversations, a module for each format.

A module defines either a `FORMAT` or `FORMATS`, for a kind of file, which `detection` lists; or a
`DIALECT`, for a way to write one message in any request body or list, which `bodies` lists.
"""

"""One reader a format.

A module defines either a `FORMAT`, for a kind of file, which `detection` lists; or a `DIALECT`, for
a way to write one message in any request body or list, which `bodies` lists.
"""

"""Live sources, which are read once and in real time: cameras, streams, pipes and played files.

An `Address` says what CAMERA names, a `Link` connects to one kind, and `Camera` keeps the newest
frames of a link, with their true times, across lost connections.
"""

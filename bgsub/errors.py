"""The errors whose messages are written for users: the file, the cause and the way out."""


class BgsubError(Exception):
    """A job cannot be done, for a reason that the user can act on."""


class InputError(BgsubError, ValueError):
    """The footage, or a setting applied to it, cannot be used."""

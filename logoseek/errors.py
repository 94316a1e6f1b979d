"""The errors that logoseek raises on purpose. Each message is one line, fit to show to a user."""


class LogoseekError(Exception):
    """Base of every error whose cause lies in the input or the set-up."""


class PictureError(LogoseekError, ValueError):
    """A picture cannot be used: unreadable, blank, or past a limit."""


class UsageError(LogoseekError, ValueError):
    """An option, filter, table or ensemble is wrong, or an extra is missing."""


class StoreError(LogoseekError):
    """An index cannot be opened, read or written."""


class ShardsAway(StoreError):
    """Some shards of a sharded index do not answer. It is made from a dict of their names and the causes."""

    @property
    def causes(self) -> dict[str, str]:
        return self.args[0]

    def __str__(self) -> str:
        return "; ".join(f"{name} is away: {cause}" for name, cause in self.causes.items())


class DeviceError(LogoseekError):
    """The requested device is not there."""


class UnknownMark(LogoseekError, KeyError):
    """No mark has this id."""

    def __str__(self) -> str:
        return f"no mark has the id {self.args[0]!r}"

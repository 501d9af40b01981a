"""A recruit's arrival, without a server."""

from tahi_nb.study.recruiting.platforms import Arrival
from tahi_nb.study.recruiting.recruits import join


def recruit(links, platform_id, remembered=""):
    """The token that the recruitment link gives to someone with this platform id."""
    return join(links._workspace, Arrival(platform_id), remembered)

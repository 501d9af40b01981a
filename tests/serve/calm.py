"""A second scripted model, in a module of its own because a replication package holds its source."""

from scripted import Scripted

import tahi_nb as tahi


class Calm(Scripted):
    """The large model, which alone meets the rubric's `No exclamation marks.`"""

    name = "calm"

    def generate(self, request, on_text=None, stop=None):
        reply = super().generate(request, on_text, stop)
        return reply if request.schema else tahi.Reply(reply.text.replace("!", "."))

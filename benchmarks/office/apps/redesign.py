"""The redesign's new labels. Its new order of fields is in admin.py."""

import re

from benchmarks.office.apps.episodes import current_episode
from benchmarks.office.vocabulary import REDESIGNED

# A whole label: an element's text, a button's value, or an entry of Wagtail's menu.
_LABEL = re.compile(
    rf'(>\s*|type="submit" value="|"label": ")({"|".join(map(re.escape, REDESIGNED))})(?=:?\s*<|")'
)


def redesign_middleware(get_response):
    def respond(request):
        response = get_response(request)
        if current_episode().redesign and not response.streaming:
            page = response.content.decode()
            response.content = _LABEL.sub(lambda found: found[1] + REDESIGNED[found[2]], page)
        return response

    return respond

"""Gives each episode its own database, and signs its agent in.

A task starts at an address that ends in `?task=ID`. From then on its session names the task. Each
task has a database file of its own, so no two workers ever share one.
"""

from contextvars import ContextVar

from django.conf import settings
from django.contrib.auth import get_user_model
from django.db import connection
from django.http import HttpResponseNotFound, HttpResponseRedirect

from benchmarks.office.checks import Case, database_path

_CASE = ContextVar("case", default=None)


def current_episode():
    """The switches of the episode that this request belongs to."""
    return (_CASE.get() or Case()).switches


def use_database(path):
    """Point this thread's connection at another file."""
    connection.close()
    connection.settings_dict = {**connection.settings_dict, "NAME": path}


def episode_middleware(get_response):
    def respond(request):
        if task_id := request.GET.get("task"):
            request.session["task"] = task_id
            return HttpResponseRedirect(request.path)
        folder, task_id = settings.OFFICE_FOLDER, request.session.get("task", "")
        if not (task_id.replace("-", "").isalnum() and database_path(folder, task_id).exists()):
            return HttpResponseNotFound("Run a task's prepare command, and then open its url.")
        _CASE.set(Case.load(folder, task_id))
        use_database(database_path(folder, task_id))
        request.user = get_user_model().objects.earliest("id")
        response = get_response(request)
        # Signing out empties the session, and must not cut the episode off from its database.
        request.session["task"] = task_id
        return response

    return respond

"""What can happen in the middle of a task: a save that is refused, and a notice over the page."""

from django import forms
from wagtail.admin.forms import WagtailAdminPageForm
from wagtail.admin.panels import FieldPanel

from benchmarks.office.apps.episodes import current_episode
from benchmarks.office.vocabulary import CONFIRMATION, DISMISS

_NOTICE = f"""
<dialog id="notice" aria-labelledby="notice-title" style="padding: 2em">
  <h2 id="notice-title">Planned maintenance</h2>
  <p>This system will be unavailable on Sunday morning.</p>
  <form method="dialog"><button>{DISMISS}</button></form>
</dialog>
<script>addEventListener("load", () => document.getElementById("notice").showModal())</script>
"""


class SurprisingForm(forms.ModelForm):
    """Refuses a save until a box is ticked, which appears only with the refusal."""

    confirmed = forms.BooleanField(label=CONFIRMATION, required=False)

    def __init__(self, *args, **kwargs):
        super().__init__(*args, **kwargs)
        field = self.fields["confirmed"]
        if self.is_bound and current_episode().refusal:
            field.required = True
            field.error_messages = {"required": "This change needs a confirmation."}
        else:
            field.widget = forms.HiddenInput()


class SurprisingPageForm(SurprisingForm, WagtailAdminPageForm):
    """The same refusal in Wagtail's page editor."""


class ConfirmationPanel(FieldPanel):
    """The editor's panel for that box. Wagtail would draw its heading while the box is hidden."""

    def __init__(self, field_name="confirmed", **options):
        super().__init__(field_name, **options)

    class BoundPanel(FieldPanel.BoundPanel):
        def is_shown(self):
            return not self.bound_field.is_hidden


def notice_middleware(get_response):
    """Covers one page of the episode with a modal notice."""

    def respond(request):
        response = get_response(request)
        if response.status_code == 200 and b"</body>" in getattr(response, "content", b""):
            request.session["pages"] = request.session.get("pages", 0) + 1
            if request.session["pages"] == current_episode().notice_on_page:
                response.content = response.content.replace(
                    b"</body>", _NOTICE.encode() + b"</body>"
                )
        return response

    return respond

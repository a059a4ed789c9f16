"""Families in Wagtail."""

from benchmarks.office import vocabulary as words
from benchmarks.office.expert import cms
from benchmarks.office.families.base import Family, one, unused


class _InWagtail(Family):
    start = "cms/"

    def _articles(self, records):
        return [page for page in records["page"] if page["author"]]


class PublishArticle(_InWagtail):
    name = "publish-article"
    wordings = (
        'Publish an article "{title}" under {section}, by "{author}", with the body "{body}".',
        "{author} has written {title} for the {section} section. Put it online with this body: "
        "{body}",
        'In "{section}", publish a new page. Title "{title}", body "{body}", author "{author}".',
        'We want "{title}" live in {section}. Its body is "{body}", and "{author}" wrote it.',
        "Create a live page named {title} below {section}, credited to {author}, whose body reads: "
        "{body}",
    )

    def draw(self, records, rng):
        return {
            "title": unused(words.TITLES, records["page"], "title", rng),
            "section": rng.choice(words.SECTIONS),
            "author": rng.choice(records["author"])["name"],
            "body": rng.choice(words.SENTENCES),
        }

    def apply(self, records, values):
        path = f"/{values['section']}/{values['title']}/".lower().replace(" ", "-")
        given = {key: values[key] for key in ("title", "author", "body")}
        records["page"].append(self._articles(records)[0] | given | {"path": path, "summary": ""})

    def plan(self, values):
        fields = {label: values[label.lower()] for label in ("Title", "Author", "Body")}
        yield cms.AddArticle(values["section"], fields)


class ChangeSummary(_InWagtail):
    name = "change-summary"
    wordings = (
        'Change the summary of the article "{title}" to "{summary}", and publish it.',
        "The live page {title} needs this summary: {summary}",
        'Publish "{title}" again with "{summary}" as its summary.',
        'Replace what the summary of "{title}" says with "{summary}". The change must go live.',
        "Give the article {title} a fresh summary, and put that online: {summary}",
    )

    def draw(self, records, rng):
        article = rng.choice(self._articles(records))
        summary = unused(words.SENTENCES, [article], "summary", rng)
        return {"title": article["title"], "summary": summary}

    def apply(self, records, values):
        one(records["page"], title=values["title"])["summary"] = values["summary"]

    def plan(self, values):
        yield cms.EditArticle(values["title"], {"Summary": values["summary"]})


class Unpublish(_InWagtail):
    name = "unpublish"
    wordings = (
        'Unpublish the article "{title}".',
        "Take the page {title} offline, without deleting it.",
        '"{title}" should no longer be live. Keep it as a draft.',
        'Withdraw "{title}" from the public site, but leave the page in the system.',
        "Visitors must not see {title} any more, so unpublish that page.",
    )

    def draw(self, records, rng):
        return {"title": rng.choice(self._articles(records))["title"]}

    def apply(self, records, values):
        one(records["page"], title=values["title"]).update(live=0, draft=1)

    def plan(self, values):
        yield cms.unpublish(values["title"])


class AddAuthor(_InWagtail):
    name = "add-author"
    wordings = (
        'Add the author "{name}" with the role "{role}".',
        "{name} joins us as {role}. Add them to the author snippets.",
        'Create an author snippet. Role "{role}", name "{name}".',
        'Our list of authors lacks "{name}", whose role is "{role}". Put that right.',
        "Enter a new {role} called {name} among the authors.",
    )

    def draw(self, records, rng):
        name = unused(words.NAMES, records["author"], "name", rng)
        return {"name": name, "role": rng.choice(words.ROLES)}

    def apply(self, records, values):
        records["author"].append(dict(values))

    def plan(self, values):
        yield cms.AddAuthor({"Name": values["name"], "Role": values["role"]})


class SameAuthor(_InWagtail):
    """A value that is carried from one page to another."""

    name = "same-author"
    reads_page = True
    wordings = (
        'Give the article "{title}" the same author as "{source}", and publish it.',
        "Whoever wrote {source} also wrote {title}. Correct the author of the second, and publish.",
        'Look up the author of "{source}", and publish "{title}" with that author.',
        'The live page "{title}" is credited wrongly. Its author is the one of "{source}".',
        "Credit {title} to the person behind {source}, and put the change online.",
    )

    def draw(self, records, rng):
        source = rng.choice(articles := self._articles(records))
        others = [article for article in articles if article["author"] != source["author"]]
        return {"source": source["title"], "title": rng.choice(others)["title"]}

    def apply(self, records, values):
        author = one(records["page"], title=values["source"])["author"]
        one(records["page"], title=values["title"])["author"] = author

    def plan(self, values):
        source = yield cms.EditArticle(values["source"])
        yield cms.EditArticle(values["title"], {"Author": source["Author"]})


class AddRedirect(_InWagtail):
    name = "add-redirect"
    split = "sealed"
    wordings = (
        'Add a permanent redirect from "{path}" to "{url}".',
        "The path {path} has moved for good. Redirect it to {url}",
        'Send visitors of "{path}" to "{url}", with a permanent redirect.',
        'Under redirects, point "{path}" at "{url}" permanently.',
        "Make {url} the lasting destination of requests for {path}",
    )

    def draw(self, records, rng):
        old, new = (title.lower().replace(" ", "-") for title in rng.sample(words.TITLES, 2))
        return {"path": f"/{old}", "url": f"https://example.org/{new}"}

    def apply(self, records, values):
        blank = {"redirect_page_id": None, "is_permanent": 1, "site_id": None}
        redirect = {"old_path": values["path"], "redirect_link": values["url"]}
        records["redirect"].append(redirect | blank)

    def plan(self, values):
        fields = {"Redirect from": values["path"], "Redirect to any URL": values["url"]}
        yield cms.AddRedirect(fields)

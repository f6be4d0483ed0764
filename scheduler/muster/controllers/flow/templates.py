"""Keeps the JobTemplates, and lists in the status of each the Jobs that were made from it."""

from collections.abc import Callable

from muster.codec.fields import EMPTY, Json
from muster.controllers.api import JOB, JOB_TEMPLATE, Steps
from muster.controllers.flow.spec import CREATED_BY_TEMPLATE, read_job_template
from muster.controllers.object_cache import ObjectCache
from muster.controllers.runner import Runner
from muster.controllers.spec import Part
from muster.controllers.stored import Store, Stored

TemplateName = tuple[str, str]
"""A namespace and a name."""


class _Status(Part):
    job_depends_on_list: list[str] = []


class JobTemplateController:
    def __init__(self, runner: Runner, cache: ObjectCache, changed: Callable[[TemplateName], None]) -> None:
        self._changed = changed
        self._store = Store(runner, cache, JOB_TEMPLATE, read_job_template, self._reconcile, lambda _: None)
        self._jobs: dict[TemplateName, dict[str, str]] = {}
        self._templates: dict[str, TemplateName] = {}
        cache.subscribe(JOB, self._observe_job, self._forget_job)

    def resume(self) -> None:
        self._store.resume()

    def get(self, name: TemplateName) -> Stored[Json] | None:
        return self._store.by_name.get(name)

    def _observe_job(self, body: Json) -> bool:
        meta = body["metadata"]
        namespace, _, name = (meta.get("annotations") or EMPTY).get(CREATED_BY_TEMPLATE, "").partition(".")
        if namespace == meta["namespace"] and meta["uid"] not in self._templates:
            self._templates[meta["uid"]] = namespace, name
            self._jobs.setdefault((namespace, name), {})[meta["uid"]] = meta["name"]
            self._wake((namespace, name))
        return meta["uid"] in self._templates

    def _forget_job(self, uid: str) -> None:
        if template := self._templates.pop(uid, None):
            del self._jobs[template][uid]
            if not self._jobs[template]:
                del self._jobs[template]
            self._wake(template)

    def _wake(self, template: TemplateName) -> None:
        if stored := self.get(template):
            self._store.wake(stored)

    def _reconcile(self, stored: Stored[Json]) -> Steps[None]:
        name = stored.ref.namespace, stored.ref.name
        self._changed(name)
        yield from self._store.write_status(stored, _Status(sorted(self._jobs.get(name, EMPTY).values())))

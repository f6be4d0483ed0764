"""The latest version of each object that is not a pod."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator
from typing import Any, TypeVar, cast

from muster.model.objects import Object, Ref

_O = TypeVar("_O", bound=Object)
_T = TypeVar("_T")
_NONE: dict[str, Any] = {}
_CACHED_VALUES = 2048


class Catalog:
    def __init__(self) -> None:
        self._by_uid: dict[str, Object] = {}
        self._by_name: defaultdict[type[Object], dict[str, dict[str, Object]]] = defaultdict(dict)
        self._versions: Counter[type[Object]] = Counter()
        self._caches: defaultdict[type[Object], dict[Hashable, Any]] = defaultdict(dict)
        self._shadowed: dict[tuple[type[Object], str, str], dict[str, Object]] = {}

    def __iter__(self) -> Iterator[Object]:
        return iter(self._by_uid.values())

    def get(self, kind: type[_O], name: str, namespace: str = "") -> _O | None:
        return cast(_O | None, self._by_name[kind].get(namespace, _NONE).get(name))

    def all(self, kind: type[_O], namespace: str | None = None) -> Iterable[_O]:
        spaces = self._by_name[kind]
        if namespace is not None:
            return cast(Iterable[_O], spaces.get(namespace, _NONE).values())
        return (cast(_O, each) for named in spaces.values() for each in named.values())

    def by_uid(self, uid: str) -> Object | None:
        return self._by_uid.get(uid)

    def version(self, kind: type[Object]) -> int:
        """Grows whenever an object of that kind changes."""
        return self._versions[kind]

    def cached(self, kind: type[Object], key: Hashable, compute: Callable[[], _T]) -> _T:
        """A value that depends only on the objects of one kind, kept until one changes."""
        cache = self._caches[kind]
        if key not in cache:
            if len(cache) >= _CACHED_VALUES:
                cache.clear()
            cache[key] = compute()
        return cast(_T, cache[key])

    def put(self, obj: Object, changed: bool = True) -> None:
        """Of two objects with one name (a stale one, or two dialects), the later made is the one found."""
        self._by_uid[obj.uid] = obj
        named = self._by_name[type(obj)].setdefault(obj.namespace, {})
        rival = named.get(obj.name)
        if rival is not None and rival.uid != obj.uid:
            shadowed = self._shadowed.setdefault((type(obj), obj.namespace, obj.name), {})
            shadowed.pop(obj.uid, None)
            hidden, obj = sorted((rival, obj), key=_age)
            shadowed[hidden.uid] = hidden
        named[obj.name] = obj
        if changed:
            self._changed(type(obj))

    def remove(self, ref: Ref) -> Object | None:
        obj = self._by_uid.pop(ref.uid, None)
        if obj is None:
            return None
        spaces, key = self._by_name[type(obj)], (type(obj), obj.namespace, obj.name)
        shadowed = self._shadowed.pop(key, {})
        if not shadowed.pop(obj.uid, None):
            del spaces[obj.namespace][obj.name]
            if shadowed:
                spaces[obj.namespace][obj.name] = shadowed.pop(max(shadowed.values(), key=_age).uid)
            elif not spaces[obj.namespace]:
                del spaces[obj.namespace]
        if shadowed:
            self._shadowed[key] = shadowed
        self._changed(type(obj))
        return obj

    def _changed(self, kind: type[Object]) -> None:
        self._versions[kind] += 1
        self._caches.pop(kind, None)


def _age(obj: Object) -> tuple[float, int]:
    return obj.created, obj.version

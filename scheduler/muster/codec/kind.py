"""`Kind`, the one description of a kind of Kubernetes object. Each instance is defined beside its decoder."""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass, field

from muster.codec.fields import Json, identity
from muster.codec.paths import path_of
from muster.model.errors import InputError
from muster.model.objects import Object, Ref

KindName = tuple[str, str]
"""An apiVersion and a kind, such as `("apps/v1", "ReplicaSet")`."""


@dataclass(frozen=True, eq=False)
class Kind:
    """Says where the API server serves a kind, how to decode it, and which of its fields a snapshot keeps."""

    api_version: str
    name: str
    plural: str
    decoder: Callable[[Json], Object]
    _: KW_ONLY
    namespaced: bool
    snapshot_fields: Json = field(default_factory=dict)
    """The fields that a snapshot keeps besides the metadata. `snapshot_fields.py` describes the notation."""
    written: bool = False
    """Whether the scheduler's decisions are written to such objects.

    A new leader lists these kinds again before it schedules, so that it sees all that the previous leader did.
    """
    optional: bool = False
    """Whether its CRD may be absent. An absent one may be installed at any time."""

    @property
    def key(self) -> KindName:
        return self.api_version, self.name

    def path(self, namespace: str = "", name: str = "") -> str:
        """Returns the URL path of one object, or of the collection if no name is given."""
        return path_of(self.api_version, self.plural, namespace, name)

    def decode(self, body: Json) -> Object:
        """Turns an object's JSON into its model.

        Most errors in the object come back as its `validation_error`, and the rest raise `InputError`.
        The items of a listing have no `apiVersion` or `kind`, so those are filled in.
        """
        body["apiVersion"], body["kind"] = self.api_version, self.name
        try:
            return self.decoder(body)
        except (AttributeError, KeyError, TypeError, ValueError) as error:
            raise InputError(f"is not a well-formed {self.name} ({type(error).__name__}: {error})") from error

    def ref(self, body: Json) -> Ref:
        fields = identity(body)
        return Ref(self.api_version, self.name, fields["namespace"], fields["name"], fields["uid"])

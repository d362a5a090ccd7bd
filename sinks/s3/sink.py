"""Writing events, erasing private notes, and reading the archive back."""

import asyncio
import re
import time
from collections.abc import Awaitable, Callable, Iterable, Sequence
from itertools import groupby
from typing import Any, Self, TypeVar

import boto3
import botocore.session
from botocore.config import Config
from botocore.exceptions import BotoCoreError
from pydantic import (
    HttpUrl,
    PositiveFloat,
    PrivateAttr,
    SecretStr,
    ValidationError,
    field_validator,
    model_validator,
)

from hub.sink import Blocked, Drift, Event, Feed, View
from sinks.s3 import objects
from sinks.s3.bucket import Bucket, Version, sdk_failure
from sinks.s3.objects import Archived

A = TypeVar("A")
R = TypeVar("R")

_PARALLEL = 8
_SECONDS_A_REQUEST = 0.05
"""For estimates only."""


class S3(Feed):
    """Archive every event as an object that never changes."""

    bucket: str
    """The bucket's name, or s3://NAME/PREFIX."""
    prefix: str = ""
    """The folder in the bucket."""
    access_key_id: SecretStr | None = None
    """With no keys here, they come from AWS_ACCESS_KEY_ID or ~/.aws/credentials."""
    secret_access_key: SecretStr | None = None
    """The secret that goes with access_key_id."""
    session_token: SecretStr | None = None
    """For temporary keys."""
    profile: str | None = None
    """A profile in ~/.aws, in place of keys."""
    instance_role: bool = False
    """Ask the metadata service of EC2 or ECS for credentials."""
    region: str | None = None
    """By default the profile's, or us-east-1."""
    base_url: HttpUrl | None = None
    """The endpoint of a compatible store, such as R2 or MinIO."""
    timeout: PositiveFloat = 30
    """Seconds to wait for an answer."""

    archive = True
    batch_size = 64
    target_setting = "bucket"
    asks = ("access_key_id", "secret_access_key", "region", "base_url")

    _bucket: Bucket = PrivateAttr()
    _clock: int = PrivateAttr(0)

    @field_validator("bucket")
    @classmethod
    def _check_bucket(cls, bucket: str) -> str:
        if not re.fullmatch(r"(s3://)?[\w.-]{3,255}(/.*)?", bucket, re.ASCII):
            raise ValueError("must be a bucket's name, or s3://NAME/PREFIX")
        return bucket

    @field_validator("region")
    @classmethod
    def _check_region(cls, region: str | None) -> str | None:
        if region is not None and not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9-]{0,62}", region):
            raise ValueError("must be a region's name, such as eu-west-1")
        return region

    @model_validator(mode="after")
    def _check_together(self) -> Self:
        if bool(self.access_key_id) != bool(self.secret_access_key):
            raise ValueError("`access_key_id` and `secret_access_key` go together")
        if len(self._root.encode()) > 500:
            raise ValueError("`prefix` is over 500 bytes, which leaves too little room for a key")
        return self

    @property
    def _name(self) -> str:
        return self.bucket.removeprefix("s3://").partition("/")[0]

    @property
    def _root(self) -> str:
        prefix = self.bucket.removeprefix("s3://").partition("/")[2].strip("/") or self.prefix.strip("/")
        return f"{prefix}/{objects.FORMAT}/".lstrip("/")

    def target(self) -> str:
        return f"s3://{self._name}/{self._root} {self.base_url or ''}".strip()

    async def open(self) -> None:
        try:
            self._bucket = Bucket(await asyncio.to_thread(self._connect), self._name)
        except BotoCoreError as error:
            raise sdk_failure(error) from None

    async def close(self) -> None:
        self._bucket.close()

    def _session(self) -> Any:
        """boto3's own chain ends by asking a metadata address. Here that takes `instance_role`."""
        core = botocore.session.Session(profile=self.profile)
        chain = core.get_component("credential_provider")
        if not self.instance_role:
            chain.remove("iam-role")
            chain.remove("container-role")
            if not self.profile:  # The default profile may name the instance as the source of its role.
                chain.remove("assume-role")
        return boto3.Session(botocore_session=core)

    def _connect(self) -> Any:
        session = self._session()
        compatible = {
            "s3": {"addressing_style": "path"},
            "request_checksum_calculation": "when_required",
            "response_checksum_validation": "when_required",
        }
        config = Config(
            retries={"mode": "standard", "total_max_attempts": 1},
            connect_timeout=self.timeout,
            read_timeout=self.timeout,
            defaults_mode="legacy",  # "auto", if the environment chose it, would ask the metadata service.
            ignore_configured_endpoint_urls=True,  # Only config.toml says where notes go.
            **(compatible if self.base_url else {}),
        )
        return session.client(
            "s3",
            endpoint_url=self.base_url and str(self.base_url).rstrip("/"),
            region_name=self.region or session.region_name or "us-east-1",
            aws_access_key_id=self.access_key_id and self.access_key_id.get_secret_value(),
            aws_secret_access_key=self.secret_access_key and self.secret_access_key.get_secret_value(),
            aws_session_token=self.session_token and self.session_token.get_secret_value(),
            config=config,
        )

    async def check(self) -> None:
        await self._bucket.folders(self._root)
        await self._bucket.versions(f"{self._root}check/")  # Erasing a private note depends on this.

    def estimate(self, work: View | Sequence[Event]) -> tuple[int, float]:
        assert not isinstance(work, View)
        requests = sum(2 if event.withdrawn else 1 for event in work)
        return requests, requests * _SECONDS_A_REQUEST

    # Writing

    async def deliver(self, event: Event) -> None:
        await self.deliver_batch([event])

    async def deliver_batch(self, events: Sequence[Event]) -> None:
        """One commit after another. Its events concern different files, so they go in parallel."""
        for (_, withdrawn), group in groupby(events, lambda event: (event.commit, event.withdrawn)):
            self._clock = max(self._clock + 1, time.time_ns() // 1000)
            await _each(self._erase if withdrawn else self._store, group)

    def _folder(self, store: str, path: str) -> str:
        return f"{self._root}{store}/{objects.folder(path)}"

    def _key(self, event: Event) -> str:
        return self._folder(event.store, event.path) + objects.name(event)

    async def _store(self, event: Event) -> None:
        key = self._key(event)
        data = Archived(**event.model_dump(), archived=self._clock).model_dump_json().encode()
        if not await self._bucket.create(key, data):
            found = await self._load(key)
            if not (found and found.holds(event)):  # Damaged. This is how `verify --repair` mends it.
                await self._bucket.put(key, data)

    async def _load(self, key: str) -> Archived | None:
        try:
            return Archived.model_validate_json(await self._bucket.get(key) or b"")
        except ValidationError as error:
            if any(problem["loc"] == ("version",) for problem in error.errors()):
                raise Blocked(f"{key} was written by a newer memstream.", fix="Upgrade memstream.") from None
            return None

    # Erasing

    async def _erase(self, withdrawal: Event) -> None:
        """Remove every version of a note. The withdrawal itself is not kept: it would keep the path."""
        own = self._folder(withdrawal.store, withdrawal.path)
        versions = await self._bucket.versions(own)
        shas = self._shas(versions)
        # A restored memory has a new id, and the archive that it came from may lie beside its own.
        # A version in common tells that from an unrelated memory with a note of the same name.
        for store in await self._bucket.folders(self._root):
            if (folder := store + objects.folder(withdrawal.path)) != own:
                theirs = await self._bucket.versions(folder)
                if shas & self._shas(theirs):
                    await self._erase_versions(theirs, set())
        await self._erase_versions(versions, set())

    def _shas(self, versions: Iterable[Version]) -> set[str]:
        return {parts.sha for version in versions if (parts := objects.parse(self._root, version.key))}

    async def _erase_versions(self, versions: list[Version], seen: set[str]) -> None:
        """Earlier names go first, so that a job that is cut short can find them again."""
        for key in {version.key for version in versions} - seen:
            seen.add(key)
            parts = objects.parse(self._root, key)
            rename = await self._load(key) if parts and parts.op == "create" else None
            if rename and rename.previous_path:
                earlier = await self._bucket.versions(self._folder(rename.store, rename.previous_path))
                events = await _each(self._load, [version.key for version in earlier])
                before = [  # What came later is another note that took over the name.
                    version
                    for version, event in zip(earlier, events, strict=True)
                    if not event or event.commit == rename.commit or event.order < rename.order
                ]
                await self._erase_versions(before, seen)
        await _each(self._bucket.delete, versions)

    # Reading

    async def verify(self, expected: View | Sequence[Event]) -> Drift:
        assert not isinstance(expected, View)
        wanted = {self._key(event): event for event in expected if not event.withdrawn}

        async def fault(key: str) -> bool:
            found = await self._load(key)
            return not (found and found.holds(wanted[key]))

        versions = [
            version
            for store in {event.store for event in expected}
            for version in await self._bucket.versions(f"{self._root}{store}/")
        ]
        deleted = {version.key for version in versions if version.is_deletion}
        kept = {version.key for version in versions if not version.is_deletion}
        present = sorted(wanted.keys() & kept)
        faulty = {key for key, bad in zip(present, await _each(fault, present), strict=True) if bad}
        # Other objects are not extra: an archive also keeps what a rewritten history no longer has.
        unwanted = {key.rpartition("/")[0] + "/" for key in kept - wanted.keys()}
        return Drift(
            missing=sorted({wanted[key].path for key in (wanted.keys() - kept) | (faulty & deleted)}),
            stale=sorted({wanted[key].path for key in faulty - deleted}),
            extra=sorted(
                {e.path for e in expected if e.withdrawn and self._folder(e.store, e.path) in unwanted}
            ),
        )

    async def archived_keys(self) -> dict[str, list[str]]:
        """For `memstream import s3`: the keys of each memory that the archive holds."""
        stores: dict[str, list[str]] = {}
        for key in await self._bucket.keys(self._root):
            if parts := objects.parse(self._root, key):
                stores.setdefault(parts.store, []).append(key)
        return stores

    async def archived_events(
        self, keys: Sequence[str], on_progress: Callable[[], None]
    ) -> tuple[list[Event], list[str]]:
        """The events in these objects, oldest first, and the keys of those that are damaged."""

        async def load(key: str) -> Archived | None:
            event = await self._load(key)
            on_progress()
            return event if event and self._key(event) == key else None

        loaded = await _each(load, keys)
        events = sorted((event for event in loaded if event), key=lambda event: event.order)
        # A commit that was archived in several batches stays in one piece.
        first = {event.commit: event.order for event in reversed(events)}
        events.sort(key=lambda event: first[event.commit])
        return list(events), [key for key, event in zip(keys, loaded, strict=True) if not event]


async def _each(action: Callable[[A], Awaitable[R]], items: Iterable[A]) -> list[R]:
    """Several at a time. After a failure the rest end first, so that no write lands behind a later erasure."""
    waiting = enumerate(list(items))
    results: dict[int, R] = {}
    errors: list[Exception] = []

    async def work() -> None:
        for number, item in waiting:
            try:
                results[number] = await action(item)
            except Exception as error:
                errors.append(error)
            if errors:
                return

    await asyncio.gather(*(work() for _ in range(_PARALLEL)))
    if errors:
        raise errors[0]
    return [results[number] for number in range(len(results))]

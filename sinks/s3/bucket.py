"""The few S3 calls that the archive needs, with boto3's errors turned into the runner's three kinds."""

import asyncio
from typing import Any, NamedTuple

from botocore import exceptions

from hub.sink import Blocked, Failure, Refused, Retry, http_failure

_PERMISSIONS = "s3:ListBucket, s3:ListBucketVersions, s3:GetObject, s3:PutObject, s3:DeleteObject and s3:DeleteObjectVersion"
_PASSING = ("RequestTimeout", "SlowDown", "BadDigest", "IncompleteBody", "XAmzContentSHA256Mismatch")
_UNSUPPORTED = ("NotImplemented", "501")


class Version(NamedTuple):
    key: str
    id: str | None
    """None on a store that keeps no versions."""
    is_deletion: bool = False


class _Answered(Exception):
    """An error code that the caller has a use for."""


class Bucket:
    def __init__(self, client: Any, name: str) -> None:
        self._client = client
        self._name = name
        self._has_conditions = True

    def close(self) -> None:
        self._client.close()

    async def get(self, key: str) -> bytes | None:
        try:
            data: bytes = (await self._call("get_object", "NoSuchKey", Key=key))["Body"]
        except _Answered:
            return None
        return data

    async def create(self, key: str, data: bytes) -> bool:
        """Write an object unless it exists, and say whether it was written."""
        if self._has_conditions:
            try:
                await self.put(key, data, "PreconditionFailed", *_UNSUPPORTED, IfNoneMatch="*")
                return True
            except _Answered as answer:
                if answer.args[0] not in _UNSUPPORTED:
                    return False
                self._has_conditions = False
        if await self.get(key) is not None:
            return False
        await self.put(key, data)
        return True

    async def put(self, key: str, data: bytes, *expected: str, **conditions: str) -> None:
        await self._call(
            "put_object", *expected, Key=key, Body=data, ContentType="application/json", **conditions
        )

    async def delete(self, version: Version) -> None:
        """One at a time: the bulk call needs a checksum that several compatible stores refuse."""
        await self._call(
            "delete_object", Key=version.key, **({"VersionId": version.id} if version.id else {})
        )

    async def keys(self, prefix: str) -> list[str]:
        pages = await self._call("list_objects_v2", Prefix=prefix)
        return [item["Key"] for page in pages for item in page.get("Contents", ())]

    async def folders(self, prefix: str) -> list[str]:
        pages = await self._call("list_objects_v2", Prefix=prefix, Delimiter="/")
        return [item["Prefix"] for page in pages for item in page.get("CommonPrefixes", ())]

    async def versions(self, prefix: str) -> list[Version]:
        """Also those that a versioned bucket keeps behind an overwrite or a delete."""
        try:
            pages = await self._call("list_object_versions", *_UNSUPPORTED, Prefix=prefix)
        except _Answered:
            return [Version(key, None) for key in await self.keys(prefix)]
        return [
            Version(item["Key"], item.get("VersionId"), kind == "DeleteMarkers")
            for page in pages
            for kind in ("Versions", "DeleteMarkers")
            for item in page.get(kind, ())
        ]

    async def _call(self, operation: str, *expected: str, **arguments: object) -> Any:
        def call() -> Any:
            if self._client.can_paginate(operation):
                return list(self._client.get_paginator(operation).paginate(Bucket=self._name, **arguments))
            result = getattr(self._client, operation)(Bucket=self._name, **arguments)
            return {"Body": result["Body"].read()} if "Body" in result else result

        try:
            return await asyncio.to_thread(call)
        except exceptions.ClientError as error:
            if (code := error.response.get("Error", {}).get("Code")) in expected:
                raise _Answered(code) from None
            raise self._failure(error) from None
        except exceptions.BotoCoreError as error:
            raise sdk_failure(error) from None

    def _failure(self, error: exceptions.ClientError) -> Failure:
        code, reply = error.response.get("Error", {}).get("Code"), error.response["ResponseMetadata"]
        cause = f"The bucket {self._name} answered {error.operation_name} with {str(code)[:60]}."
        if code in _PASSING:
            return Retry(cause)
        fix = f"Check the bucket's name and region, and that the key is valid and has {_PERMISSIONS}."
        if error.operation_name == "DeleteObject":
            fix = f"A private note's text must be erased. Lift any Object Lock. {fix}"
        failure = http_failure(
            reply["HTTPStatusCode"], cause, fix=fix, retry_after=reply["HTTPHeaders"].get("retry-after")
        )
        # S3 also answers 400 to an expired token or a wrong region, which is no fault of one event.
        if isinstance(failure, Refused) and code not in ("EntityTooLarge", "KeyTooLongError", "413"):
            return Blocked(cause, fix=fix)
        return failure


def sdk_failure(error: exceptions.BotoCoreError) -> Failure:
    """The SDK's own messages are not passed on: they may hold a signed URL or a key."""
    name = type(error).__name__
    if isinstance(
        error, exceptions.ConnectionError | exceptions.HTTPClientError | exceptions.IncompleteReadError
    ):
        return Retry(f"No answer from S3 ({name}).")
    return Blocked(
        f"The AWS settings or credentials are not usable ({name}).",
        fix="Give this sink access_key_id and secret_access_key, or a profile, or instance_role = true.",
    )

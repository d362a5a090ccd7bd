"""moto's S3 server on loopback, with a bucket of its own and the key rules that moto does not enforce."""

import re
import secrets
from functools import cache

import boto3
from botocore.config import Config
from botocore.exceptions import ClientError
from moto.server import create_backend_app
from werkzeug import Response

from tests.fakes.service import Service

KEY_ID = "AKIAFAKEFAKEFAKE"
SECRET_KEY = "fake-s3cr3t-key"


@cache
def _moto():
    return create_backend_app("s3")


@cache
def _session():
    return boto3.Session(KEY_ID, SECRET_KEY, region_name="us-east-1")


class S3(Service):
    def __init__(self, *, versioned=False):
        super().__init__()
        self.bucket = f"memory-{secrets.token_hex(4)}"
        self._versioned = versioned

    def __enter__(self):
        super().__enter__()
        # With keys and a fixed mode, boto3 has nothing to ask a metadata service.
        self.client = _session().client("s3", endpoint_url=self.url, config=Config(defaults_mode="legacy"))
        self.client.create_bucket(Bucket=self.bucket)
        if self._versioned:
            self.client.put_bucket_versioning(
                Bucket=self.bucket, VersioningConfiguration={"Status": "Enabled"}
            )
        self.requests.clear()
        return self

    def table(self, **settings):
        keys = {"access_key_id": KEY_ID, "secret_access_key": SECRET_KEY}
        return {"type": "s3", "bucket": self.bucket, "base_url": self.url, **keys, **settings}

    def failure(self, status, code=None):
        code = code or {401: "Unauthorized", 403: "AccessDenied", 501: "NotImplemented"}.get(
            status, "SlowDown"
        )
        return Response(f"<Error><Code>{code}</Code></Error>", status, content_type="application/xml")

    def handle(self, request):
        key = request.path.lstrip("/").partition("/")[2]
        if f"Credential={KEY_ID}/" not in request.headers.get("authorization", ""):
            return self.failure(403, "InvalidAccessKeyId")
        if len(key.encode()) > 1024:
            return self.failure(400, "KeyTooLongError")
        if not re.fullmatch(r"[\w/!.*'()-]*", key, re.ASCII) or key.endswith("."):
            return self.failure(400, "InvalidURI")
        forwarded = (
            _moto()
            .test_client()
            .open(
                request.full_path,
                method=request.method,
                headers=list(request.headers),
                data=request.get_data(),
                base_url=self.url,
            )
        )
        return Response(forwarded.data, forwarded.status_code, forwarded.headers)

    def listing(self):
        return [item["Key"] for item in self.client.list_objects_v2(Bucket=self.bucket).get("Contents", ())]

    def get(self, key, **version):
        return self.client.get_object(Bucket=self.bucket, Key=key, **version)["Body"].read().decode()

    def everything(self):
        """The key and text of every object, old versions and delete markers included."""
        listing = self.client.list_object_versions(Bucket=self.bucket)
        kept = [marker["Key"] for marker in listing.get("DeleteMarkers", ())]
        for version in listing.get("Versions", ()):
            try:
                kept.append(f"{version['Key']} {self.get(version['Key'], VersionId=version['VersionId'])}")
            except ClientError as error:  # The sink may be erasing it just now.
                if error.response["Error"]["Code"] not in ("NoSuchVersion", "NoSuchKey"):
                    raise
        return "\n".join(kept)

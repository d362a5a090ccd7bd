import base64
import random
import string

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hub.notes.secrets import mask

chance = random.Random(0)


def noise(length, alphabet=string.ascii_letters + string.digits):
    return "".join(chance.choices(alphabet, k=length))


def jwt():
    parts = (b'{"alg":"HS256"}', b'{"sub":"1234"}', chance.randbytes(32))
    return ".".join(base64.urlsafe_b64encode(part).decode().rstrip("=") for part in parts)


KEY_FENCE = "-----{} RSA PRIVATE" + " KEY-----"
CASES = [
    ("ghp" + "_{}", noise(36), "GitHub token"),
    ("github_pat" + "_{}", noise(82), "GitHub token"),
    ("AKIA{}", noise(16, string.ascii_uppercase), "AWS access key"),
    ("aws_secret_access_key = {}", noise(40), "AWS secret key"),
    ("xoxb" + "-1{}", noise(40), "Slack token"),
    ("https://hooks.slack.com/services/" + "T0000000/B0000000/{}", noise(24), "Slack webhook"),
    ("sk-ant" + "-api03-{}", noise(90), "API key"),
    ("sk" + "-{}", noise(48), "API key"),
    ("sk_live" + "_{}", noise(24), "Stripe key"),
    ("AIza{}", noise(35), "Google API key"),
    ("ntn" + "_{}", noise(46), "Notion token"),
    ("{}", jwt(), "JWT"),
    ("Authorization: Bearer {}", noise(30) + "7", "bearer token"),
    ("postgres://app:{}@db.example.invalid/app", "p@ss" + noise(6), "password"),
    ("redis://:{}@localhost", noise(9), "password"),
    ("Server=db;User Id=sa;Password={};", noise(12), "password"),
    ("Password={};Server=db", noise(12), "password"),
    ("postgres://app:{}@db/app", "pa/" + noise(6), "password"),
    ("host=db user=app password={}", noise(12), "password"),
    (f"{KEY_FENCE.format('BEGIN')}\n{{}}\nabc=\n{KEY_FENCE.format('END')}", noise(64), "private key"),
    (f"{KEY_FENCE.format('BEGIN')}\\n{{}}", noise(64), "private key"),
]


@pytest.mark.parametrize(("template", "secret", "kind"), CASES, ids=[case[2] for case in CASES])
def test_credentials_are_masked_and_the_rest_is_kept(template, secret, kind):
    masked, found = mask(f"Before `{template.format(secret)}` after.")
    assert found == [kind]
    assert secret[-6:] not in masked
    assert "PRIVATE" not in masked
    assert masked.startswith("Before `") and masked.endswith("` after.")
    assert mask(masked) == (masked, [])


@pytest.mark.parametrize(
    "text",
    [
        "Fixed in 3f786850e387550fdab836ed7e6dc881de23001b, see 123e4567-e89b-12d3-a456-426614174000.",
        "sha256:" + "ab12" * 16,
        "uses: docker://alpine:3.18@sha256:" + "ab12" * 16,
        "Bearer authentication/OAuth2 is used, with postgres://db:5432/app?user=me@example.invalid",
        "The password policy: rotate the password every 90 days. Use Bearer authentication-middleware.",
        "postgres://app:${DB_PASSWORD}@db/app and postgres://user:password@host/db and http://host:8080/a@b",
        "Authorization: Bearer <token>; the task-management-and-planning-system-for-everyone",
        "https://example.invalid:8443?contact=someone@example.invalid",
        f"A key file starts with {KEY_FENCE.format('BEGIN')} and is secret.",
    ],
)
def test_what_only_resembles_a_credential_is_left_alone(text):
    assert mask(text) == (text, [])


def test_real_vaults_are_unchanged(samples):
    texts = [file.read_text() for file in (samples / "vaults").rglob("*.md")]
    assert len(texts) == 187
    assert [mask(text)[0] for text in texts] == texts


@given(st.text(), st.sampled_from(CASES), st.text())
def test_a_credential_is_masked_wherever_it_stands(before, case, after):
    assert case[1] not in mask(f"{before} {case[0].format(case[1])} {after}")[0]


@pytest.mark.parametrize(
    "unit",
    [
        "://a:",
        "bearer ",
        "eyJ",
        "eyJaaaaaaaaa.",
        "sk-",
        ";pwd=",
        "redis://a:",
        KEY_FENCE.format("BEGIN") + " ",
        "host=password=",
        "1//0",
    ],
)
def test_long_odd_input_is_scanned_in_linear_time(unit):
    """At this size anything slower runs into the test's time limit."""
    assert mask(unit * (2**19 // len(unit)) + " ghp" + "_" + noise(36))[1][0] == "GitHub token"

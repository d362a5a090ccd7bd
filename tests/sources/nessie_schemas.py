"""Three reconstructions of NotNessie's tables from its documentation, spelled as three tools would spell them.

They hold the same facts. Each starts with the same columns in the same order, so one set of rows fills them all.
"""

TYPES = (
    "project_fact", "decision", "preference", "constraint", "verified_command", "task_summary", "bug_note",
    "failed_attempt", "todo", "open_question",
)  # fmt: skip

SNAKE = """
CREATE TABLE projects (id text PRIMARY KEY, name text, root_path text UNIQUE);
CREATE TABLE memories (
    id text PRIMARY KEY, project_id text REFERENCES projects, type text, title text, content text,
    tags text[], applies_to_files text[], confidence real DEFAULT 0.8, severity text DEFAULT 'high',
    pinned boolean DEFAULT true, deleted boolean DEFAULT false, reviewer text DEFAULT 'ops',
    created_at timestamptz DEFAULT '2026-03-01 10:00Z', updated_at timestamptz DEFAULT '2026-03-02 10:00Z',
    embedding vector(384) DEFAULT array_fill(0.123456, ARRAY[384]),
    search tsvector GENERATED ALWAYS AS (to_tsvector('english', content)) STORED
);
CREATE TABLE memory_sources (memory_id text REFERENCES memories, kind text);
CREATE TABLE verified_commands (
    project_id text REFERENCES projects, command text, last_exit_code int, id serial PRIMARY KEY,
    last_run_at timestamptz DEFAULT '2026-03-03 10:00Z'
);
CREATE TABLE task_summaries (
    id text PRIMARY KEY, project_id text REFERENCES projects, task text, summary text, changed_files text[],
    commands_run text[], outcome text, new_todos text[]
);
"""

CAMEL = f"""
CREATE TYPE "MemoryType" AS ENUM {tuple(name.upper() for name in TYPES)};
CREATE TABLE "Project" (id text PRIMARY KEY, name text, "rootPath" text UNIQUE);
CREATE TABLE "Memory" (
    id text PRIMARY KEY, "projectId" text, "memoryType" "MemoryType", title text, body text,
    tags jsonb, "appliesToFiles" jsonb, confidence int DEFAULT 80, metadata jsonb DEFAULT '{{"severity": "high"}}',
    "isPinned" boolean DEFAULT true, "deletedAt" timestamp, reviewer text DEFAULT 'ops',
    "createdAt" timestamp DEFAULT '2026-03-01 10:00', "updatedAt" timestamp DEFAULT '2026-03-02 10:00',
    embedding halfvec(384) DEFAULT array_fill(0.123456, ARRAY[384])
);
CREATE TABLE "MemorySource" ("memoryId" text, kind text);
CREATE TABLE "VerifiedCommand" (
    "projectId" text, command text, "exitCode" int, "verifiedAt" timestamp DEFAULT '2026-03-03 10:00',
    PRIMARY KEY ("projectId", command)
);
CREATE TABLE "TaskSummary" (
    id text PRIMARY KEY, "projectId" text, task text, summary text, "changedFiles" jsonb,
    "commandsRun" jsonb, outcome text, "newTodos" jsonb
);
"""

PREFIXED = """
CREATE SCHEMA nessie;
CREATE TABLE nessie.projects (pk text PRIMARY KEY, project_name text, root text);
CREATE TABLE nessie.memories (
    memory_id text PRIMARY KEY, repo text REFERENCES nessie.projects, kind text, memory_title text, memory_text text,
    labels text[], files text[], confidence_score numeric DEFAULT 0.80, severity_level text DEFAULT 'high',
    pinned_at timestamptz DEFAULT now(), is_deleted smallint DEFAULT 0, reviewer text DEFAULT 'ops',
    created bigint DEFAULT 1772359200000, modified bigint DEFAULT 1772445600000,
    meaning real[] DEFAULT array_fill(0.123456, ARRAY[384])
);
CREATE TABLE nessie.memory_sources (parent text REFERENCES nessie.memories, kind text);
CREATE TABLE nessie.verified_commands (
    repo text REFERENCES nessie.projects, cmd text, exit_status int, ran_at bigint DEFAULT 1772532000
);
CREATE TABLE nessie.task_summaries (
    pk text PRIMARY KEY, repo text REFERENCES nessie.projects, title text, body text, files_changed text[],
    commands text[], result text, todos text[]
);
"""

_PLURAL = ("projects", "memories", "memory_sources", "verified_commands", "task_summaries")
SCHEMAS = {
    "snake": (SNAKE, _PLURAL, "deleted = true", "deleted = false"),
    "camel": (
        CAMEL,
        ('"Project"', '"Memory"', '"MemorySource"', '"VerifiedCommand"', '"TaskSummary"'),
        '"deletedAt" = now()',
        '"deletedAt" = NULL',
    ),
    "prefixed": (PREFIXED, tuple(f"nessie.{name}" for name in _PLURAL), "is_deleted = 1", "is_deleted = 0"),
}
"""The script, its tables' names, and how a memory is deleted and restored."""


def filled(spelling):
    script, (projects, memories, sources, commands, tasks), *_ = SCHEMAS[spelling]
    is_camel = spelling == "camel"

    def items(text):
        return f"""'["{text}"]'""" if is_camel else f"""'{{"{text}"}}'"""

    rows = [
        f"('m{number}', 'p1', '{kind.upper() if is_camel else kind}', 'A {kind}', 'Text of {kind}.',"
        f" {items('db')}, {items('src/a.py')})"
        for number, kind in enumerate(TYPES)
    ]
    return f"""{script}
    INSERT INTO {projects} VALUES ('p1', 'api', '/srv/work/api'), ('p2', 'api', '/srv/play/api');
    INSERT INTO {memories} VALUES {", ".join(rows)};
    INSERT INTO {sources} VALUES ('m1', 'session');
    INSERT INTO {commands} VALUES ('p1', 'make test', 0), ('p2', 'make test', 2);
    INSERT INTO {tasks} VALUES (
        't1', 'p2', 'Add login', 'Added a form.', {items("src/login.py")}, {items("make lint")}, 'success',
        {items("Rate limits")}
    );
    """

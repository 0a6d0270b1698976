"""Do what dt-mk-schema does, remembering each file that it has processed: FOLDER MEMO OUTPUT."""

import hashlib
import json
import sys
from pathlib import Path
from typing import Any

import dtschema.validator

folder, memo, output = map(Path, sys.argv[1:])
known = json.loads(memo.read_text()) if memo.exists() else {}
used: dict[str, str] = {}
process = dtschema.validator.process_schema


def remembered(filename: str) -> Any:
    key = f"{hashlib.sha256(Path(filename).read_bytes()).hexdigest()} {filename}"
    if key not in known:
        if not (schema := process(filename)):
            return schema  # so that it complains again next time
        known[key] = json.dumps(schema, sort_keys=True)
    used[key] = known[key]
    return json.loads(used[key])


dtschema.validator.process_schema = remembered
schemas = dtschema.DTValidator(sorted(map(str, folder.rglob("*.yaml")))).schemas
for file, content in ((memo, used), (output, schemas)):
    file.with_suffix(".new").write_text(json.dumps(content))
    file.with_suffix(".new").rename(file)

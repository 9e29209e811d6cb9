"""The JSON files in which a model folder describes itself."""

import json
from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel, ValidationError

from petpacs.config.errors import ModelError

Content = TypeVar("Content", bound=BaseModel)


def read_model_json(path: Path, content: type[Content], kind: str) -> Content:
    """`kind` says what folder has such a file, such as "a subtype model"."""
    try:
        # Unlike pydantic, this reads the byte order marks that Windows editors write.
        return content.model_validate(json.loads(path.read_bytes()))
    except OSError as error:
        raise ModelError(
            f"{path.parent} is not {kind} folder: {path.name}: {error.strerror}."
        ) from error
    except ValidationError as error:
        fault = error.errors()[0]
        where = ".".join(map(str, fault["loc"])) or "its content"
        raise ModelError(f"{path} is not valid, at {where}: {fault['msg']}.") from error
    except (ValueError, RecursionError) as error:
        raise ModelError(f"{path} is not valid JSON: {error}.") from error

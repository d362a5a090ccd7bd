import pytest
from folder_sink import Folder

from hub.sink_testing import MirrorConformance, Target


class TestFolder(MirrorConformance):
    @pytest.fixture
    def target(self, tmp_path):
        return Target(
            make=lambda: Folder(folder=tmp_path),
            read=lambda: "\n".join(file.read_text("utf-8") for file in tmp_path.rglob("*.md")),
        )

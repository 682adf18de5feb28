"""Where the server departs from pygls's handling of messages."""

from collections.abc import Generator
from concurrent.futures import Future
from typing import Any

from lsprotocol import types
from pygls.exceptions import JsonRpcException, JsonRpcInvalidParams
from pygls.protocol import LanguageServerProtocol, lsp_method


class Protocol(LanguageServerProtocol):
    def _register_builtin_features(self) -> None:
        super()._register_builtin_features()
        # pygls would keep a second copy of each text, split at characters that are no line ends in LSP.
        # And cancelling a command would cancel its answer but not its work.
        for method in (
            types.TEXT_DOCUMENT_DID_OPEN,
            types.TEXT_DOCUMENT_DID_CHANGE,
            types.TEXT_DOCUMENT_DID_CLOSE,
            types.NOTEBOOK_DOCUMENT_DID_OPEN,
            types.NOTEBOOK_DOCUMENT_DID_CHANGE,
            types.NOTEBOOK_DOCUMENT_DID_CLOSE,
            types.WORKSPACE_EXECUTE_COMMAND,
        ):
            del self.fm.builtin_features[method]

    def structure_message(self, data: dict[str, Any]) -> Any:
        """pygls calls this for every object of a message, the innermost first."""
        try:
            if data.get("jsonrpc", self.VERSION) != self.VERSION:
                raise JsonRpcInvalidParams
            return super().structure_message(data)
        except JsonRpcException:
            if "id" in data and "method" in data:  # pygls would leave the client waiting.
                error = JsonRpcInvalidParams(f"malformed {data['method']} request")
                self._send_response(data["id"], error=error.to_response_error())
            raise

    def _check_handler_result(self, future: Future[Any]) -> None:
        """pygls would keep the task of every notification whose handler waits."""
        for key in [key for key, kept in self._request_futures.items() if kept is future]:
            del self._request_futures[key]
        super()._check_handler_result(future)

    @lsp_method(types.EXIT)
    def lsp_exit(self, *args: Any) -> Generator[Any, Any, None]:
        yield self.fm.features[types.EXIT], (self._shutdown,), None

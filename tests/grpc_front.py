"""Gives the simulator the gRPC front that `gcloud run worker-pools` talks to.

Usage: grpc_front.py GCLOUD_LIB SIMULATOR_URL KEY CERTIFICATE. It prints its loopback port.
Each call becomes the REST request that Google's API description gives for it.
"""

import json
import sys
import urllib.error
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import grpc

GCLOUD_LIB, SIMULATOR_URL, KEY, CERTIFICATE = sys.argv[1:]
sys.path[:0] = [GCLOUD_LIB, f"{GCLOUD_LIB}/third_party"]

from google.longrunning.operations_pb2 import Operation
from googlecloudsdk.generated_clients.gapic_clients.run_v2 import types


def send(context: grpc.ServicerContext, method: str, path: str, body: str) -> dict:
    headers = {"authorization": dict(context.invocation_metadata())["authorization"]}
    url = f"{SIMULATOR_URL}/v2/{path}"
    request = urllib.request.Request(url, body.encode() or None, headers, method=method)
    try:
        with urllib.request.urlopen(request) as reply:
            return json.load(reply)
    except urllib.error.HTTPError as error:
        is_absent = error.code == 404
        code = grpc.StatusCode.NOT_FOUND if is_absent else grpc.StatusCode.UNKNOWN
        context.abort(code, str(error))


def get(message: bytes, context: grpc.ServicerContext) -> bytes:
    name = types.GetWorkerPoolRequest.deserialize(message).name
    pool = types.WorkerPool.from_json(json.dumps(send(context, "GET", name, "")))
    return types.WorkerPool.serialize(pool)


def update(message: bytes, context: grpc.ServicerContext) -> bytes:
    request = types.UpdateWorkerPoolRequest.deserialize(message)
    force = json.dumps(request.force_new_revision)
    path = f"{request.worker_pool.name}?allowMissing=true&forceNewRevision={force}"
    pool = types.WorkerPool.to_json(
        request.worker_pool,
        use_integers_for_enums=False,
        including_default_value_fields=False,
    )
    reply = send(context, "PATCH", path, pool)
    stored = types.WorkerPool.from_json(json.dumps(reply["response"]))
    return finished(reply["name"], stored)


def delete(message: bytes, context: grpc.ServicerContext) -> bytes:
    name = types.DeleteWorkerPoolRequest.deserialize(message).name
    reply = send(context, "DELETE", name, "")
    return finished(reply["name"], types.WorkerPool(name=name))


def finished(name: str, stored: types.WorkerPool) -> bytes:
    operation = Operation(name=name, done=True)
    operation.response.Pack(types.WorkerPool.pb(stored))
    operation.metadata.Pack(types.WorkerPool.pb(stored))
    return operation.SerializeToString()


def main() -> None:
    methods = {
        "GetWorkerPool": grpc.unary_unary_rpc_method_handler(get),
        "DeleteWorkerPool": grpc.unary_unary_rpc_method_handler(delete),
        "UpdateWorkerPool": grpc.unary_unary_rpc_method_handler(update),
    }
    service = "google.cloud.run.v2.WorkerPools"
    handlers = [grpc.method_handlers_generic_handler(service, methods)]
    server = grpc.server(ThreadPoolExecutor(2), handlers)
    pair = (Path(KEY).read_bytes(), Path(CERTIFICATE).read_bytes())
    port = server.add_secure_port("127.0.0.1:0", grpc.ssl_server_credentials([pair]))
    server.start()
    print(f"port {port}", flush=True)
    server.wait_for_termination()


if __name__ == "__main__":
    main()

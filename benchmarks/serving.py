"""A `fitted` selector of 2,000 short rows in service, against its floors: python benchmarks/serving.py speed|load

speed  With its encoder in ONNX Runtime and in torch, each in a new process. Use one idle core: OMP_NUM_THREADS=1.
load   32 clients in this process ask `kshot serve` in another, while `kshot add` saves the folder again and again.
"""

import json
import re
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from pathlib import Path
from statistics import median, quantiles

import kshot

FLOORS = {
    "From start to the first answer (s)": 2,
    "One `predict` (ms)": 10,
    "`add`, then `predict` (s)": 0.1,
    "Memory (MB)": 450,
}
BATCH, LEAST_ROWS_A_SECOND = "Rows a second, in a batch", 250
CLIENTS, ADDS = 32, 5
KSHOT = [sys.executable, "-m", "kshot"]


def rows() -> tuple[list[tuple[str, str]], list[str]]:
    from kshot.loading.tasks import load_task
    from kshot.settings import DataSettings

    task = load_task("trec", DataSettings(pool_size=2000, limit=500))
    return [(demo.text, demo.target) for demo in task.pool], [
        row.query.text for row in task.rows if row.query.id not in task.twins
    ]


def timed(folder: str, started: float, texts: list[str]) -> dict[str, float]:
    """In a process that has done nothing else."""
    selector = kshot.Selector.load(folder)
    selector.predict(texts[:1])
    moments = [time.time()]
    for text in texts[:100]:
        selector.predict([text])
        moments.append(time.time())
    selector.predict(texts)
    batch, adds = len(texts) / (time.time() - moments[-1]), []
    for text in texts[:10]:
        start = time.time()
        selector.add([(text, selector.pool[0].target)])
        selector.predict(texts[-1:])
        adds.append(time.time() - start)
    status = Path("/proc/self/status").read_text()  # getrusage would count the parent's memory too
    memory = int(re.findall(r"VmHWM:\s*(\d+)", status)[0]) * 1024 / 1e6
    one = 1000 * median(later - earlier for earlier, later in pairwise(moments))
    return dict(zip(FLOORS, (moments[0] - started, one, median(adds), memory), strict=True)) | {BATCH: batch}


def speed(work: Path) -> None:
    pool, texts = rows()
    selector, found = kshot.Selector.fit(pool, "fitted"), []
    for onnx in (False, True):
        selector.save(work / str(onnx), onnx=onnx)
        command = [sys.executable, __file__, "timed", work / str(onnx), str(time.time())]
        found.append(json.loads(subprocess.check_output(command, input=json.dumps(texts).encode())))
    print("| | torch | ONNX Runtime | Floor |\n|---|--:|--:|--:|")
    for name, floor in (*FLOORS.items(), (BATCH, LEAST_ROWS_A_SECOND)):
        print(f"| {name} | {found[0][name]:,.3g} | {found[1][name]:,.3g} | {floor} |")
    if any(found[1][name] > floor for name, floor in FLOORS.items()) or found[1][BATCH] < LEAST_ROWS_A_SECOND:
        sys.exit("A floor is missed.")


def load(work: Path) -> None:
    import httpx

    (pool, texts), folder = rows(), work / "selector"
    kshot.Selector.fit(pool, "fitted").save(folder)
    texts, new, done = texts[ADDS : ADDS + 50], texts[:ADDS], list[bool]()
    states = [kshot.Selector.load(folder).predict(texts)]
    with subprocess.Popen([*KSHOT, "serve", folder, "--port", "0"], stderr=subprocess.PIPE, text=True) as server:
        address = re.findall(r"http://\S+\d", server.stderr.readline())[0]

        def ask(client: int) -> list[tuple[int, httpx.Response, float]]:
            replies = []
            with httpx.Client(base_url=address, timeout=60, trust_env=False) as http:
                while not done:
                    row, start = (client + len(replies)) % len(texts), time.time()
                    replies.append((row, http.post("/predict", json={"inputs": [texts[row]]}), time.time() - start))
            return replies

        try:
            with ThreadPoolExecutor(CLIENTS) as threads:
                start, clients = time.time(), [threads.submit(ask, client) for client in range(CLIENTS)]
                try:
                    for text in new:
                        (work / "new.jsonl").write_text(json.dumps({"text": text, "label": pool[0][1]}))
                        subprocess.run([*KSHOT, "add", folder, work / "new.jsonl"], check=True, capture_output=True)
                        states.append(kshot.Selector.load(folder).predict(texts))
                    while httpx.get(f"{address}/health", trust_env=False).json()["rows"] < len(pool) + ADDS:
                        time.sleep(0.1)
                finally:
                    done.append(True)
                replies, seconds = [reply for client in clients for reply in client.result()], time.time() - start
            told = httpx.post(f"{address}/predict", json={"inputs": new}, trust_env=False).json()["answers"]
        finally:
            server.terminate()

    def is_a_selectors(row: int, reply: httpx.Response) -> bool:
        (answer,) = reply.json()["answers"]
        return any(
            state[row].label == answer["label"] and abs(state[row].confidence - answer["confidence"]) < 1e-4
            for state in states
        )

    errors = sum(reply.status_code != 200 for _, reply, _ in replies)
    others = sum(reply.status_code == 200 and not is_a_selectors(row, reply) for row, reply, _ in replies)
    lost = sum((answer["label"], answer["confidence"]) != (pool[0][1], 1) for answer in told)
    cuts = quantiles([1000 * waited for *_, waited in replies], n=20)
    print(f"{len(replies):,} requests in {seconds:.0f} s; median {cuts[9]:.0f} ms, 95% within {cuts[18]:.0f} ms.")
    print(f"{errors} errors, {others} answers that no saved state gives, and {lost} of {ADDS} added rows lost.")
    sys.exit(bool(errors or others or lost))


if __name__ == "__main__":
    if sys.argv[1:2] == ["timed"]:
        print(json.dumps(timed(sys.argv[2], float(sys.argv[3]), json.load(sys.stdin))))
    elif sys.argv[1:] in (["speed"], ["load"]):
        with tempfile.TemporaryDirectory() as temporary:
            {"speed": speed, "load": load}[sys.argv[1]](Path(temporary))
    else:
        sys.exit(__doc__)

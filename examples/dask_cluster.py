"""Decoding and tuning on a Dask cluster. Needs `distributed`.

Each worker opens the language model by its path, once. On several machines, put it where all can read it.
"""

import sample_data
from distributed import Client, LocalCluster

from ctcfusion import build_decoder, error_counts, tune

if __name__ == "__main__":
    labels, utterances, references = sample_data.load()
    decoder = build_decoder(labels, sample_data.LM)
    cluster = LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None)
    with cluster, Client(cluster) as client:
        print("Dask:  ", error_counts(decoder.decode_batch(client.get_executor(), utterances), references))
        print("Tuned: ", tune(decoder, utterances, references, pool=client.get_executor()).best.errors)
    print("Serial:", error_counts(map(decoder.decode, utterances), references))

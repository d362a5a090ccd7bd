from tests.cluster.failover import fail_over


def test_a_cluster_survives_losing_its_leader_and_then_the_active_sink_replica(tmp_path):
    writes, _, _ = fail_over(tmp_path, writes=60, pause=0.05)
    assert writes >= 60

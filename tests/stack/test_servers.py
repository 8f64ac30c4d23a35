import pytest
import redis
import sqlalchemy
from confluent_kafka.admin import ConfigResource

from stack.kafka import Kafka
from stack.redis import Redis
from stack.server import StartFailed
from tests.harness import Deployment

pytestmark = pytest.mark.services


@pytest.mark.soak
def test_a_broker_with_a_login_keeps_its_records_through_a_restart(tmp_path):
    login = {"security.protocol": "SASL_PLAINTEXT", "sasl.mechanism": "PLAIN"}
    login |= {"sasl.username": "ada", "sasl.password": "secret"}
    with Kafka(users={"ada": "secret"}) as kafka, Deployment(kafka.address, None, tmp_path, login) as deployment:
        deployment.send("Notes", {"n": 1})
        kafka.restart()
        assert deployment.rows("Notes", 1) == [{"n": 1}]
        (settings,) = deployment.admin.describe_configs([ConfigResource("broker", "1")]).values()
        assert settings.result(60)["log.retention.ms"].value == "-1"
    assert not kafka.running
    assert not kafka.folder.exists()


def test_redis_asks_for_its_password_and_a_restart_wipes_it():
    with Redis(password="p@ss/word") as server:
        with pytest.raises(redis.AuthenticationError):
            redis.Redis("127.0.0.1", server.port).ping()
        redis.from_url(server.url).set("key", 1)
        server.restart()
        assert redis.from_url(server.url).dbsize() == 0


def test_a_server_that_cannot_start_shows_its_log():
    with Redis() as first, pytest.raises(StartFailed, match="Address already in use"), Redis(first.port):
        pass


def test_postgres_answers(postgres_url):
    with sqlalchemy.create_engine(postgres_url, poolclass=sqlalchemy.NullPool).connect() as connection:
        assert connection.exec_driver_sql("select 6 * 7").scalar() == 42

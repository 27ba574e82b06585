<?xml version="1.0"?>
<!-- A server on loopback, for tests and ./dev fleet. The names in @ are filled in. -->
<yandex>
    <logger><level>warning</level><log>@directory@/log</log></logger>
    <listen_host>127.0.0.1</listen_host>
    <http_port>@http_port@</http_port>
    <tcp_port>@tcp_port@</tcp_port>
    <path>@directory@/data/</path>
    <tmp_path>@directory@/tmp/</tmp_path>
    <timezone>UTC</timezone>
    <mark_cache_size>268435456</mark_cache_size>
    <keep_alive_timeout>3</keep_alive_timeout>
    <users_config>@directory@/config.xml</users_config>
    <remote_servers><profiles>@shards@</profiles></remote_servers>
    <profiles><default><background_pool_size>2</background_pool_size></default></profiles>
    <quotas><default/></quotas>
    <users>
        <default>
            <password>@password@</password>
            <networks><ip>127.0.0.1</ip></networks>
            <profile>default</profile>
            <quota>default</quota>
        </default>
    </users>
</yandex>

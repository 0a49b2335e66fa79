<clickhouse>
    <profiles>
        <default/>
        <!-- At this level, 26.11 ignores the slow views' block size, so each sleeps in one long block. -->
        <level1><readonly>1</readonly><function_sleep_max_microseconds_per_block>0</function_sleep_max_microseconds_per_block></level1>
        <level2><readonly>2</readonly></level2>
        <ceiling>
            <readonly>2</readonly>
            <constraints><max_execution_time><max>20</max></max_execution_time></constraints>
        </ceiling>
        <small><max_memory_usage>60000000</max_memory_usage></small>
        <breaking>
            <max_result_rows>5</max_result_rows>
            <result_overflow_mode>break</result_overflow_mode>
            <extremes>1</extremes>
            <format_tsv_null_representation>none</format_tsv_null_representation>
        </breaking>
    </profiles>
    <roles>
        <events_only><grants><query>GRANT SELECT ON shop.events</query></grants></events_only>
        <billing_only><grants><query>GRANT SELECT ON shop.billing</query></grants></billing_only>
    </roles>
    <users>
        <default><access_management>1</access_management><password/><networks><ip>127.0.0.1</ip></networks><profile>default</profile></default>
        <readonly1><password>pa$word#1</password><profile>level1</profile></readonly1>
        <readonly2><password>pa$word#1</password><profile>level2</profile></readonly2>
        <ceiling><password>pa$word#1</password><profile>ceiling</profile></ceiling>
        <breaking><password>pa$word#1</password><profile>breaking</profile></breaking>
        <small><password>pa$word#1</password><profile>small</profile></small>
        <narrow>
            <password>pa$word#1</password><profile>level1</profile>
            <grants><query>GRANT SELECT ON shop.users</query><query>GRANT SELECT ON shop.events</query></grants>
            <databases><shop><events><filter>kind = 'buy'</filter></events></shop></databases>
        </narrow>
        <narrow2>
            <password>pa$word#1</password><profile>level2</profile>
            <grants><query>GRANT SELECT ON shop.slow</query></grants>
        </narrow2>
        <roles>
            <password>pa$word#1</password><profile>level1</profile>
            <grants><query>GRANT events_only, billing_only</query></grants>
        </roles>
    </users>
</clickhouse>

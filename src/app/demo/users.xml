<clickhouse>
    <profiles>
        <default/>
        <reader>
            <readonly>2</readonly>
            <!-- Each of these names a file or a host, and no grant covers it. -->
            <constraints>
                <format_avro_schema_registry_url><const/></format_avro_schema_registry_url>
                <format_schema><const/></format_schema>
                <format_schema_source><const/></format_schema_source>
                <format_template_resultset><const/></format_template_resultset>
                <format_template_row><const/></format_template_row>
                <input_format_record_errors_file_path><const/></input_format_record_errors_file_path>
                <output_format_schema><const/></output_format_schema>
            </constraints>
        </reader>
    </profiles>
    <users>
        <!-- It only fills the shop. The server logs in as `demo`. -->
        <default><password/><profile>default</profile></default>
        <demo>
            <password/>
            <profile>reader</profile>
            <grants>
                <query>GRANT SELECT, SHOW ON shop.*</query>
                <query>GRANT SELECT ON system.*</query>
                <query>GRANT SELECT ON information_schema.*</query>
                <query>GRANT SELECT ON INFORMATION_SCHEMA.*</query>
                <!-- Table functions that make up their rows, such as format(), need this. -->
                <query>GRANT CREATE TEMPORARY TABLE ON *.*</query>
            </grants>
        </demo>
    </users>
</clickhouse>

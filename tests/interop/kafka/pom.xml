<!-- Only to fetch the broker's jars. -->
<project>
  <modelVersion>4.0.0</modelVersion>
  <groupId>agentcol</groupId>
  <artifactId>broker</artifactId>
  <version>1</version>
  <dependencies>
    <dependency>
      <groupId>org.apache.kafka</groupId>
      <artifactId>kafka_2.13</artifactId>
      <version>4.3.2</version>
    </dependency>
  </dependencies>
</project>

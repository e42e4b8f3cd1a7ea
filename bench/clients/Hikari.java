// HikariCP with Connector/J. The variant "always" has it check every connection that leaves the pool.

import com.zaxxer.hikari.HikariDataSource;
import java.nio.file.Files;
import java.nio.file.Path;
import java.sql.Connection;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.concurrent.ThreadLocalRandom;
import java.util.concurrent.atomic.AtomicLong;

public class Hikari {
    static final AtomicLong keys = new AtomicLong();
    static volatile boolean stopping;

    public static void main(String[] args) throws Exception {
        if (args[2].equals("always")) {
            System.setProperty("com.zaxxer.hikari.aliveBypassWindowMs", "0");
        }
        Path secret = Path.of(args[0]);
        HikariDataSource pool = new HikariDataSource();
        pool.setJdbcUrl("jdbc:mysql://%s:%s/%s?sslMode=REQUIRED".formatted(
            args[1], Files.readString(secret.resolve("port")), Files.readString(secret.resolve("database"))));
        pool.setUsername(Files.readString(secret.resolve("username")));
        pool.setPassword(Files.readString(secret.resolve("password")));
        pool.setMaximumPoolSize(8);
        pool.setAutoCommit(false);
        for (int i = 0; i < 8; i++) {
            new Thread(() -> work(pool)).start();
        }
        System.in.readAllBytes();
        stopping = true;
    }

    static void work(HikariDataSource pool) {
        while (!stopping) {
            long key = keys.incrementAndGet(), start = System.currentTimeMillis();
            String outcome = "ok";
            try (Connection connection = pool.getConnection(); Statement statement = connection.createStatement()) {
                statement.execute("INSERT INTO requests VALUES (" + key + ")");
                think();
                statement.execute("DO 1");
                connection.commit();
            } catch (SQLException error) {
                outcome = error.getClass().getSimpleName();
            }
            System.out.println(key + " " + start / 1e3 + " " + System.currentTimeMillis() / 1e3 + " " + outcome);
            think();
        }
    }

    static void think() {
        try {
            Thread.sleep(ThreadLocalRandom.current().nextLong(2, 31));
        } catch (InterruptedException error) {
            throw new IllegalStateException(error);
        }
    }
}

/** Says that it is ready, and then works until its input ends. */
public class Service {
    static volatile boolean done;

    public static void main(String[] arguments) throws Exception {
        Thread worker = new Thread(() -> {
            int total = 0;
            while (!done) total = Nested.outer(total);
        });
        worker.start();
        System.out.println("ready");
        System.in.read();
        done = true;
    }
}

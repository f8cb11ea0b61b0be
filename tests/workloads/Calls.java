/** Does little but call and return, so that samples fall in prologues and epilogues. */
public class Calls {
    int inner(int total) {
        return total * 31 + 1;
    }

    static int middle(Calls calls, int total) {
        return calls.inner(total) + calls.inner(total >> 1);
    }

    int outer(int total) {
        return middle(this, total) + middle(this, total >> 1);
    }

    public static void main(String[] arguments) throws Exception {
        Calls calls = new Calls();
        int total = 0;
        for (int turn = Integer.parseInt(arguments[0]); turn > 0; turn--) total = calls.outer(total);
        if (arguments.length > 1) {
            // For stepper.c.
            System.out.print(new java.io.File("/proc/thread-self").getCanonicalFile().getName());
            System.out.flush();
            while (true) total = calls.outer(total);
        }
        System.out.println(total);
    }
}

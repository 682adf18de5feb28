// Attribute unsaved Java sources with the JDK's compiler, in a process that stays warm.
//
//   java Javac.java SOURCE_PATH CLASS_PATH RELEASE
//
// Each line of input holds a number, and then paths and their texts in Base64. So many of the first are checked. The
// answer is a line for each error (code, message, text and place, the members that exist), and then an empty line.
// RELEASE is the version of Java that the project asks for.

import com.sun.source.tree.*;
import com.sun.source.util.*;
import java.io.*;
import java.nio.charset.StandardCharsets;
import java.util.*;
import javax.lang.model.element.*;
import javax.lang.model.type.*;
import javax.tools.*;

public class Javac {
    static class Text extends SimpleJavaFileObject {
        final String text;

        Text(String path, String text) {
            super(new File(path).toURI(), Kind.SOURCE);
            this.text = text;
        }

        @Override
        public CharSequence getCharContent(boolean ignoreErrors) {
            return text;
        }
    }

    /** Ends a compilation when it goes on to the files that the text refers to. */
    static class Done extends RuntimeException {}

    /** The project asks for a newer Java than this one, which lacks some of its syntax and its library. */
    static boolean isOld;

    static String decoded(String part) {
        return new String(Base64.getDecoder().decode(part), StandardCharsets.UTF_8);
    }

    public static void main(String[] arguments) throws IOException {
        isOld = Integer.parseInt(arguments[2]) > Runtime.version().feature();
        JavaCompiler compiler = ToolProvider.getSystemJavaCompiler();
        BufferedReader input = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        PrintStream output = new PrintStream(System.out, false, "UTF-8");
        StandardJavaFileManager standard = compiler.getStandardFileManager(null, Locale.ROOT, StandardCharsets.UTF_8);
        // Plugins and processors would be the project's code, and are looked for on the class path by default.
        standard.setLocation(StandardLocation.ANNOTATION_PROCESSOR_PATH, List.of());
        JavaFileManager files = new ForwardingJavaFileManager<JavaFileManager>(standard) {
            @Override
            public JavaFileObject getJavaFileForInput(Location location, String name, JavaFileObject.Kind kind)
                    throws IOException {
                boolean ownModule = location == StandardLocation.SOURCE_PATH && name.equals("module-info");
                return ownModule ? null : super.getJavaFileForInput(location, name, kind);
            }
        };
        List<String> options = List.of("-proc:none", "-implicit:none", "-Xmaxerrs", "100000", "-nowarn",
                "--should-stop=ifError=FLOW", "-Xprefer:source", "-sourcepath", arguments[0], "-cp", arguments[1]);
        for (String line; (line = input.readLine()) != null; output.println(), output.flush()) {
            String[] parts = line.split(" ", -1);
            List<Text> texts = new ArrayList<>();
            for (int at = 1; at < parts.length; at += 2) {
                texts.add(new Text(decoded(parts[at]), decoded(parts[at + 1])));
            }
            DiagnosticCollector<JavaFileObject> errors = new DiagnosticCollector<>();
            check((JavacTask) compiler.getTask(new StringWriter(), files, errors, options, null, texts),
                    texts.subList(0, Integer.parseInt(parts[0])), errors, output);
        }
    }

    static void check(JavacTask task, List<Text> texts, DiagnosticCollector<JavaFileObject> errors,
            PrintStream output) throws IOException {
        Trees trees = Trees.instance(task);
        List<CompilationUnitTree> parsed = new ArrayList<>();
        task.parse().forEach(parsed::add);
        List<CompilationUnitTree> units = parsed.subList(0, texts.size());
        Runnable report = () -> {
            for (Diagnostic<? extends JavaFileObject> error : new ArrayList<>(errors.getDiagnostics())) {
                int index = texts.indexOf(error.getSource());
                if (error.getKind() == Diagnostic.Kind.ERROR && index >= 0 && error.getPosition() >= 0) {
                    describe(task, trees, units.get(index), index, texts.get(index).text, error, output);
                }
            }
        };
        task.addTaskListener(new TaskListener() {
            @Override
            public void started(TaskEvent event) {
                if (event.getKind() == TaskEvent.Kind.ANALYZE && !units.contains(event.getCompilationUnit())) {
                    report.run();
                    throw new Done();
                }
            }
        });
        try {
            task.analyze();
            report.run();
        } catch (RuntimeException error) {
            Throwable cause = error;
            while (cause.getCause() != null) cause = cause.getCause();
            if (!(cause instanceof Done)) throw error;
        }
    }

    static void describe(JavacTask task, Trees trees, CompilationUnitTree unit, int index, String text,
            Diagnostic<?> error, PrintStream output) {
        int start = (int) Math.max(error.getStartPosition(), 0), end = (int) Math.max(error.getEndPosition(), start);
        TreePath[] found = {null};
        new TreePathScanner<Void, Void>() {
            @Override
            public Void scan(Tree tree, Void unused) {
                if (tree == null) return null;
                long from = trees.getSourcePositions().getStartPosition(unit, tree);
                long to = trees.getSourcePositions().getEndPosition(unit, tree);
                if (from == start && to == end) found[0] = new TreePath(getCurrentPath(), tree);
                return super.scan(tree, unused);
            }
        }.scan(new TreePath(unit), null);

        // The types in which the name was looked up: its receiver, or the classes around it.
        List<TypeMirror> owners = new ArrayList<>();
        Tree leaf = found[0] == null ? null : found[0].getLeaf();
        Tree receiver = leaf instanceof MemberSelectTree ? ((MemberSelectTree) leaf).getExpression()
                : leaf instanceof MemberReferenceTree ? ((MemberReferenceTree) leaf).getQualifierExpression()
                : leaf instanceof NewClassTree ? ((NewClassTree) leaf).getIdentifier() : null;
        if (receiver != null) {
            owners.add(trees.getTypeMirror(new TreePath(found[0], receiver)));
        }
        for (TreePath path = found[0]; receiver == null && path != null; path = path.getParentPath()) {
            if (path.getLeaf() instanceof ClassTree) owners.add(trees.getTypeMirror(path));
        }
        String code = error.getCode().replace("compiler.err.", "");
        Set<String> names = new TreeSet<>();
        for (TypeMirror owner : owners) {
            if (owner != null && owner.getKind() == TypeKind.TYPEVAR) owner = task.getTypes().erasure(owner);
            if (owner != null && owner.getKind() == TypeKind.ARRAY) names.add("length");
            if (!(owner instanceof DeclaredType)) continue;
            TypeElement type = (TypeElement) ((DeclaredType) owner).asElement();
            if (code.startsWith("cant.") && !isComplete(type, new HashSet<>())) code = "incomplete";
            if (code.startsWith("cant.") && isOld && isFromTheJdk(task, owner)) code = "old";
            for (Element member : task.getElements().getAllMembers(type)) {
                TreePath source = trees.getPath(member);
                boolean hidden = source == null
                        ? Collections.disjoint(member.getModifiers(), Set.of(Modifier.PUBLIC, Modifier.PROTECTED))
                        : source.getCompilationUnit() != unit && member.getModifiers().contains(Modifier.PRIVATE);
                if (!hidden && member.getSimpleName().toString().matches("[^<]+")) {
                    names.add(member.getSimpleName().toString());
                }
            }
        }
        boolean isName = code.startsWith("cant.") || code.equals("doesnt.exist") || code.equals("incomplete");
        if (isOld && (!isName || text.startsWith("java.", start))) code = "old";
        output.println(String.join("\t", code, error.getMessage(Locale.ROOT).replaceAll("\\s+", " "),
                index + " " + place(text, start) + " " + place(text, end), String.join(" ", names)));
    }

    static boolean isFromTheJdk(JavacTask task, TypeMirror type) {
        return type.toString().matches("java\\.(?!lang\\.Object$).*")
                || task.getTypes().directSupertypes(type).stream().anyMatch(parent -> isFromTheJdk(task, parent));
    }

    /** False if a supertype is missing, whose members nobody knows. */
    static boolean isComplete(TypeElement type, Set<Element> seen) {
        if (!seen.add(type)) return true;
        List<TypeMirror> parents = new ArrayList<>(type.getInterfaces());
        parents.add(type.getSuperclass());
        return parents.stream().allMatch(parent -> parent.getKind() == TypeKind.NONE
                || parent.getKind() == TypeKind.DECLARED
                        && isComplete((TypeElement) ((DeclaredType) parent).asElement(), seen));
    }

    static String place(String text, int offset) {
        offset = Math.min(offset, text.length());
        long row = text.substring(0, offset).chars().filter(character -> character == '\n').count();
        return row + " " + text.codePointCount(text.lastIndexOf('\n', offset - 1) + 1, offset);
    }
}
